"""On a small file, most of a command's time goes to imports."""

import gc
from importlib import import_module

from linmod.fit import expect_one_job


def load_for(arguments: list[str]) -> None:
    """Import what the command needs. It lives to the end of the process, so it is never searched for garbage."""
    gc.disable()
    import_module("linmod.cli.app")
    if arguments[:1] in (["plot"], ["report"]) and not {"-h", "--help"}.intersection(arguments):
        import_module("linmod.present.plots")
    gc.freeze()
    gc.enable()
    expect_one_job()
