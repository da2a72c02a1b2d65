"""On a small file, most of a command's time goes to imports."""

import gc
import sys
from importlib import import_module, util

_UNUSED = ("f2py", "testing")  # SciPy imports every part of NumPy, and these two take as long as all the rest of it


def load_for(arguments: list[str]) -> None:
    """Import what the command needs. It lives to the end of the process, so it is never searched for garbage."""
    gc.disable()
    for part in _UNUSED:
        _import_on_first_use(part)
    import_module("linmod.cli.app")
    if arguments[:1] in (["plot"], ["report"]) and not {"-h", "--help"}.intersection(arguments):
        import_module("linmod.present.plots")
    gc.freeze()
    gc.enable()
    from linmod.fit import expect_one_job

    expect_one_job()


def _import_on_first_use(part: str) -> None:
    name = f"numpy.{part}"
    if name not in sys.modules and (spec := util.find_spec(name)) and spec.loader:
        spec.loader = util.LazyLoader(spec.loader)
        sys.modules[name] = module = util.module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(sys.modules["numpy"], part, module)
