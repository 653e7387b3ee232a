from pathlib import Path
from typing import Annotated

import typer

from lookdown.cli.console import show

app = typer.Typer()


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(help="What train lora wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder.")],
) -> None:
    """Merge a LoRA into its base model, as a folder that plain transformers loads."""
    from lookdown.train import exporting

    show(str(exporting.export(folder, output)))
