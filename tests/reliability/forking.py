"""Running a function in a forked child, which may die or hang without harm."""

import multiprocessing
import warnings


def exit_code(function, *arguments):
    """Minus the signal's number if one ended it, and None if it hung."""
    child = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    child.join(120)
    code = child.exitcode
    child.kill()
    return code
