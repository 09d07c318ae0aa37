"""Sparing a command the parts of NumPy and pyarrow that it does not use.

These settings hold for the whole process, so they are only for one that the command owns.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

# pyarrow imports each of these if it can. Remote files go through fsspec.
_ARROW_FILE_SYSTEMS = "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._s3fs"


def trim_libraries(args: Sequence[str]) -> None:
    # Arrow's own allocator holds on to about 80 MB that it has freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # NumPy would start a thread for each core, which spins though we do no linear algebra.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if args and args[0] == "logs":
        _hide("numpy", *_ARROW_FILE_SYSTEMS)
    elif args and args[0] == "filter":
        _hide(*_ARROW_FILE_SYSTEMS)
        # With --output-dir, every shard may be done already, and then none is opened.
        if any(arg.endswith(".parquet") for arg in args) and "--output-dir" not in args:
            _import_arrow_without_numpy()


def _hide(*modules: str) -> None:
    for module in modules:
        sys.modules.setdefault(module, None)  # type: ignore[arg-type]


def _import_arrow_without_numpy() -> None:
    """Arrow then leaves pandas alone too.

    Options that need NumPy can still import it, but must give Arrow only its arrays' buffers.
    """
    _hide("numpy")
    with suppress(ImportError):  # Opening the file says which extra to install.
        import_module("pyarrow._compute")
    if sys.modules["numpy"] is None:
        del sys.modules["numpy"]
