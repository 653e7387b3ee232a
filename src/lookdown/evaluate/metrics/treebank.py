"""The tokens that pycocoevalcap gets from Stanford's tokeniser, for ordinary English and without Java."""

import re

_ABBREVIATIONS = """
    adj adm adv al ala alex apr ariz assn assoc asst atty attys aug ave bancorp bhd bldg blvd brig bros calif
    capt cf cie cmdr co col colo comdr conn corp cos cpl ct dak dec dept det dr drs elec ens esq est etc ext
    feb fla fri ft ga gen gov govs hon inc ind insp intl invt jan jos jr jul jun kan kans ky lieut lt ltd maj
    mar md messrs mfg mich minn mlle mme mo mon mont mr mrs ms msgr mt mtg natl neb nev nov oct okla penn pfc
    ph plc pres prof profs pte pty pvt rd rep reps rev rt sen sens sep sept seq sfc sgt spc sq sr st ste supt
    supts sys tel tenn thu thurs treas tue tues univ va vs vt wed wis wisc wm wyo
    Ark Az Del Ill La Mass Miss Ore Pa Tex Wash
"""
_SHORTENED = frozenset(_ABBREVIATIONS.split())
_BEFORE_A_NUMBER = re.compile(r"(?i)\b(?:art|ca|figs?|nos?|op|pp|prop)\. \d|\d\)? \(?\d")
_TWO_WORDS = {"cannot", "gimme", "gonna", "gotta", "lemme", "wanna"}
_BRACKETS = dict(zip("()[]{}", ["-lrb-", "-rrb-", "-lsb-", "-rsb-", "-lcb-", "-rcb-"], strict=True))
_TYPOGRAPHY = str.maketrans("\u2019\u201c\u201d", '\'""') | {0x2014: " ", 0x2013: " "}
_PIECE = re.compile(
    r"""(?P<opening>(?:"|\(|\[|\{|\*\*)?)
    (?P<word>(?:[A-Za-z]\.){2,3} | [^\W\d_]+(?:/[A-Za-z]+)?
        | [A-Za-z\d]+(?:-[A-Za-z\d]+)* | \d+(?:,\d{3})*(?:\.\d+)?)
    (?P<clitic>(?:n't|'(?:s|re|ve|ll|d|m)|(?<=s)'|(?<=\d)%)?)
    (?P<closing>(?:\.\.\.|\.?[,;]|[.:?!])?"?|\.?[)\]}][.,;]?|"[.,]|:?\*\*|\*\*[:.,])""",
    re.VERBOSE,
)
_ROUGH = re.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\d+(?:[.,:]\d+)+|\w+(?:[-/]\w+)*|[%$&]")


def treebank_tokens(text: str) -> tuple[str, bool]:
    """In lower case and without punctuation, and whether they are sure to be Stanford's."""
    pieces = text.translate(_TYPOGRAPHY).split()
    tokens, is_exact = list[str](), not _BEFORE_A_NUMBER.search(" ".join(pieces))
    for piece in pieces:
        known = _tokens_of(piece)
        tokens += _ROUGH.findall(piece) if known is None else known
        is_exact &= known is not None
    return " ".join(tokens).lower(), is_exact


def _tokens_of(piece: str) -> list[str] | None:
    if piece in (*".,;:?!-", "--", "..."):
        return []
    if piece in ("&", "*", "/"):
        return [piece]
    if not (parts := _PIECE.fullmatch(piece)) or max(piece) > "\xff":
        return None
    opening, word, clitic, closing = parts.groups()
    if clitic == "n't" and not (word.isascii() and word.isalpha()):
        return None
    if (clitic or "." in word) and (word.lower() in _TWO_WORDS or closing[:2] in ("..", ".,", ".;")):
        return None
    if closing.startswith(".") and not clitic:
        if len(word) == 1 and word.isalpha():
            return None  # an initial, unless a sentence follows
        if closing[1:2] in (",", ";", ".") and word.lower() not in _SHORTENED:
            return None
        if word.lower() in _SHORTENED or word[0] + word[1:].lower() in _SHORTENED:
            word += "."
    words = [word[:3], word[3:]] if word.lower() in _TWO_WORDS else [word]
    before, after = (
        [_BRACKETS.get(m, m) for m in re.findall(r"[()\[\]{}]|\*\*", side)] for side in (opening, closing)
    )
    return [*before, *words, *[clitic] * (clitic not in ("", "'")), *after]
