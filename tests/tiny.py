"""Real transformers classes with tiny random weights, saved as a user's model folder would be."""

import string

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers


def _tokenizer(**markers):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<s>",
        eos_token="<end>",
        pad_token="<pad>",
        extra_special_tokens=markers,
    )


def _template(image):
    return (
        "<s>{% for m in messages %}{{ m.role }}:{% for c in m.content %}"
        "{% if c.type == 'image' %}" + image + "{% else %} {{ c.text }}{% endif %}"
        "{% endfor %}<end>{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
    )


def _text(tokenizer, **more):
    # Large weights make the output depend strongly on the input, so that a wrong mask or position shows.
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "initializer_range": 0.3}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16}
    ids = {f"{kind}_token_id": getattr(tokenizer, f"{kind}_token_id") for kind in ("bos", "eos", "pad")}
    return {"vocab_size": len(tokenizer), **sizes, **heads, **ids, **more}


SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION = {**SMALL, "image_size": 32, "patch_size": 8, "initializer_range": 0.3}
SQUARE = {"height": 32, "width": 32}


def _smol(prefix):
    tokenizer = _tokenizer(
        image_token="<image>", fake_image_token="<fake_token_around_image>", global_image_token="<global-img>"
    )
    images = getattr(hf, f"{prefix}ImageProcessor")(max_image_size={"longest_edge": 32})
    video = {"video_processor": hf.SmolVLMVideoProcessor()} if prefix == "SmolVLM" else {}
    processor = getattr(hf, f"{prefix}Processor")(
        images, tokenizer, image_seq_len=4, chat_template=_template("<image>"), **video
    )
    config = getattr(hf, f"{prefix}Config")(
        text_config=_text(tokenizer),
        vision_config=VISION,
        scale_factor=2,
        image_token_id=tokenizer.image_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    return config, processor


def _llava(prefix, **text):
    tokenizer = _tokenizer(image_token="<image>")
    grid = {"image_grid_pinpoints": [[32, 64], [64, 32]]} if prefix == "LlavaNext" else {}
    images = getattr(hf, f"{prefix}ImageProcessor")(size={"shortest_edge": 32}, crop_size=SQUARE, **grid)
    processor = getattr(hf, f"{prefix}Processor")(
        images,
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=_template("<image>"),
    )
    config = getattr(hf, f"{prefix}Config")(
        text_config=_text(tokenizer, **text),
        vision_config=VISION,
        image_token_index=tokenizer.image_token_id,
        **grid,
    )
    return config, processor


def _internvl():
    tokenizer = _tokenizer(
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<ctx>",
        video_token="<video>",
    )
    processor = hf.InternVLProcessor(
        hf.GotOcr2ImageProcessor(size=SQUARE, max_patches=2),
        tokenizer,
        hf.InternVLVideoProcessor(),
        image_seq_length=4,
        chat_template=_template("<ctx>"),
    )
    config = hf.InternVLConfig(
        text_config=_text(tokenizer),
        vision_config=VISION | {"image_size": [32, 32], "patch_size": [8, 8]},
        image_token_id=tokenizer.context_image_token_id,
    )
    return config, processor


def _qwen(prefix, vision, processor_prefix=None, **text):
    names = ("image", "video", "vision_start", "vision_end")
    tokenizer = _tokenizer(**{f"{name}_token": f"<|{name}|>" for name in names})
    images = hf.Qwen2VLImageProcessor(patch_size=8, size={"shortest_edge": 32 * 32, "longest_edge": 64 * 64})
    video = hf.Qwen3VLVideoProcessor() if prefix.startswith("Qwen3") else hf.Qwen2VLVideoProcessor()
    processor = getattr(hf, f"{processor_prefix or prefix}Processor")(
        images, tokenizer, video, chat_template=_template("<|vision_start|><|image|><|vision_end|>")
    )
    rope = {
        "rope_type": "default",
        "rope_theta": 100.0,
        "mrope_section": [4, 2, 2],
        "partial_rotary_factor": 1.0,
    }
    config = getattr(hf, f"{prefix}Config")(
        text_config=_text(tokenizer, rope_parameters=rope, **text),
        vision_config={"depth": 2, "num_heads": 2, "patch_size": 8, "hidden_size": 32, **vision},
        **{f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in names},
    )
    return config, processor


def _gemma3():
    tokenizer = _tokenizer(image_token="<soft>", boi_token="<boi>", eoi_token="<eoi>")
    processor = hf.Gemma3Processor(
        hf.Gemma3ImageProcessor(size=SQUARE), tokenizer, _template("<boi>"), image_seq_length=4
    )
    config = hf.Gemma3Config(
        text_config=_text(tokenizer, sliding_window=32),
        vision_config=VISION,
        mm_tokens_per_image=4,
        image_token_index=tokenizer.image_token_id,
    )
    return config, processor


def _paligemma():
    tokenizer, images = _tokenizer(image_token="<image>"), hf.SiglipImageProcessor(size=SQUARE)
    images.image_seq_length = 16
    processor = hf.PaliGemmaProcessor(images, tokenizer)
    config = hf.PaliGemmaConfig(
        text_config=_text(tokenizer),
        vision_config=VISION,
        projection_dim=32,
        hidden_size=32,
        image_token_index=tokenizer.image_token_id,
    )
    return config, processor


def _florence():
    tokenizer = _tokenizer(image_token="<image>")
    images = hf.CLIPImageProcessor(size=SQUARE, do_center_crop=False)
    images.image_seq_length = 5
    ids = {f"{kind}_token_id": getattr(tokenizer, f"{kind}_token_id") for kind in ("bos", "eos", "pad")}
    text = _transformer(vocab_size=len(tokenizer), init_std=0.3, decoder_start_token_id=ids["eos_token_id"])
    stage = {"depths": 1, "patch_size": 16, "patch_stride": 16, "patch_padding": 0, "patch_prenorm": False}
    stage |= {"embed_dim": 32, "num_heads": 2, "num_groups": 2}
    config = hf.Florence2Config(
        text_config=text | ids | {"dropout": 0.0},
        vision_config={name: [value] for name, value in stage.items()} | {"projection_dim": 32},
        image_token_id=tokenizer.image_token_id,
    )
    return config, hf.Florence2Processor(images, tokenizer)


_QWEN = {"intermediate_size": 32, "out_hidden_size": 32}
_RECURRENT = {
    "layer_types": ["linear_attention", "full_attention"],
    **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 8),
    **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
}
PACKED = {
    "idefics3": lambda: _smol("Idefics3"),
    "smolvlm": lambda: _smol("SmolVLM"),
    "llava": lambda: _llava("Llava"),
    "llava_next": lambda: _llava("LlavaNext", model_type="mistral", sliding_window=None),
    "internvl": _internvl,
    "qwen2_vl": lambda: _qwen("Qwen2VL", {"embed_dim": 32}),
    "qwen2_5_vl": lambda: _qwen("Qwen2_5_VL", _QWEN | {"fullatt_block_indexes": [1]}),
    "qwen3_vl": lambda: _qwen("Qwen3VL", _QWEN | {"deepstack_visual_indexes": [0]}),
}
UNPACKED = {
    "sliding window": lambda: _llava("Llava", model_type="mistral", sliding_window=32),
    "gemma3": _gemma3,
    "recurrent layers": lambda: _qwen("Qwen3_5", _QWEN, "Qwen3VL", **_RECURRENT),
    "no chat template": _paligemma,
    "encoder and decoder": _florence,
}


def _save(folder, model_class, config, processor):
    torch.manual_seed(0)
    model = model_class(config)
    for name, weight in model.named_parameters():
        if "mm_input_projection" in name:  # Gemma's starts at zero, which would hide the image
            torch.nn.init.normal_(weight)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def general_model(folder, family="idefics3"):
    return _save(folder, hf.AutoModelForImageTextToText.from_config, *(PACKED | UNPACKED)[family]())


def _word_pieces():
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".?,", *letters, *(f"##{c}" for c in letters)]
    return hf.BertTokenizer(vocab={piece: n for n, piece in enumerate(pieces)})


def blip(folder):
    tokenizer = _word_pieces()
    text = SMALL | {
        "vocab_size": len(tokenizer),
        "bos_token_id": 4,
        "sep_token_id": 3,
        "initializer_range": 0.3,
    }
    config = hf.BlipConfig(text_config=text, vision_config=VISION, initializer_range=0.3)
    processor = hf.BlipProcessor(hf.BlipImageProcessor(size=SQUARE), tokenizer)
    return _save(folder, hf.BlipForQuestionAnswering, config, processor)


def _resnet(*stages):
    return hf.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16, 32, 32], depths=[1] * 4, out_indices=list(stages)
    )


def _transformer(**more):
    sides = ("encoder", "decoder")
    sizes = {"layers": 2, "ffn_dim": 32, "attention_heads": 2}
    return {f"{side}_{name}": size for side in sides for name, size in sizes.items()} | {"d_model": 32} | more


def detector(folder, family):
    labels = {"id2label": {0: "car", 1: "person"}}
    if family in ("grounding_dino", "llmdet"):
        tokenizer = _word_pieces()
        kind = hf.GroundingDinoConfig if family == "grounding_dino" else hf.MMGroundingDinoConfig
        swin = hf.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4])
        text = SMALL | {"vocab_size": len(tokenizer)}
        config = kind(backbone_config=swin, text_config=text, **_transformer(num_queries=20))
        images = hf.GroundingDinoImageProcessor(size={"shortest_edge": 128, "longest_edge": 256})
        parts = config, hf.GroundingDinoProcessor(images, tokenizer)
    elif family == "owlv2":
        tokenizer = _word_pieces()
        tokenizer.model_max_length = 16
        text = SMALL | {"vocab_size": len(tokenizer)}
        config = hf.Owlv2Config(
            text_config=text, vision_config=VISION | {"image_size": 128, "patch_size": 32}, projection_dim=32
        )
        parts = (
            config,
            hf.Owlv2Processor(hf.Owlv2ImageProcessor(size={"height": 128, "width": 128}), tokenizer),
        )
    elif family == "yolos":
        parts = hf.YolosConfig(**SMALL, num_detection_tokens=20, **labels), hf.YolosImageProcessor()
    elif family == "rt_detr":
        backbone = hf.RTDetrResNetConfig(
            **{
                k: getattr(_resnet(2, 3, 4), k)
                for k in ("embedding_size", "hidden_sizes", "depths", "out_indices")
            }
        )
        widths = {
            "encoder_in_channels": [16, 32, 32],
            "decoder_in_channels": [32] * 3,
            "encoder_hidden_dim": 32,
        }
        config = hf.RTDetrConfig(backbone_config=backbone, **_transformer(num_queries=20, **widths), **labels)
        parts = config, hf.RTDetrImageProcessor(size={"height": 128, "width": 128})
    else:
        prefix = {"detr": "Detr", "conditional_detr": "ConditionalDetr"}[family]
        config = getattr(hf, f"{prefix}Config")(
            backbone_config=_resnet(4), **_transformer(num_queries=150), **labels
        )
        parts = config, getattr(hf, f"{prefix}ImageProcessor")()
    open_vocabulary = hasattr(parts[1], "tokenizer")
    auto = hf.AutoModelForZeroShotObjectDetection if open_vocabulary else hf.AutoModelForObjectDetection
    return _save(folder, auto.from_config, *parts)


def cell_encoder(folder):
    config = hf.Dinov2Config(**VISION | {"num_hidden_layers": 4, "patch_size": 14, "image_size": 56})
    return _save(folder, hf.Dinov2Model, config, hf.BitImageProcessor())


def first_guess(folder):
    """In place of the starter: it knows nothing, so marks and colours decide."""
    from lookdown.models.runtime.hardware import choose_hardware
    from lookdown.models.segmenters.cells import COLOUR_FEATURES, CellHead, Cells
    from lookdown.models.segmenters.learnt import LearntSegmenter

    cells, head = (
        Cells(cell_encoder(folder), choose_hardware()),
        CellHead(VISION["hidden_size"] + COLOUR_FEATURES, 2),
    )
    torch.nn.init.zeros_(head.rest[2].weight)
    head.rest[2].bias.data = torch.tensor([-5.0, 5.0])
    return LearntSegmenter("first guess", ("building", "other"), head, cells)


def segmenter(folder, family):
    labels = {"id2label": {0: "wall", 1: "river", 2: "sea"}}
    if family == "segformer":
        config = hf.SegformerConfig(
            depths=[1] * 4, hidden_sizes=[8] * 4, num_attention_heads=[1] * 4, **labels
        )
        return _save(
            folder, hf.SegformerForSemanticSegmentation, config, hf.SegformerImageProcessor(size=SQUARE)
        )
    if family == "mask2former":
        sizes = dict.fromkeys(("feature_size", "mask_feature_size", "hidden_dim", "dim_feedforward"), 32)
        config = hf.Mask2FormerConfig(
            backbone_config=_resnet(1, 2, 3, 4),
            encoder_layers=1,
            decoder_layers=2,
            num_queries=4,
            **sizes,
            **labels,
        )
        processor = hf.Mask2FormerImageProcessor(size={"height": 64, "width": 64})
        return _save(folder, hf.Mask2FormerForUniversalSegmentation, config, processor)
    tokenizer = _word_pieces()
    config = hf.CLIPSegConfig(
        text_config=SMALL | {"vocab_size": len(tokenizer)},
        vision_config=VISION,
        projection_dim=32,
        extract_layers=[0],
    )
    processor = hf.CLIPSegProcessor(hf.ViTImageProcessor(size=SQUARE), tokenizer)
    return _save(folder, hf.CLIPSegForImageSegmentation, config, processor)
