"""DATA, and the options for reading it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from linmod.data.datasets import DATASETS, dataset
from linmod.data.inputs import as_source
from linmod.data.source import Source


@dataclass(frozen=True)
class DataOptions:
    """DATA, and how to read it."""

    data: Annotated[str, typer.Argument(metavar="DATA", help=f"A data file, or an example: {', '.join(DATASETS)}.")]

    def source(self) -> Source:
        is_example = self.data in DATASETS and not Path(self.data).is_file()
        return as_source(dataset(self.data) if is_example else self.data)
