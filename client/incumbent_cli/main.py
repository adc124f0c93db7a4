"""Builds the command line, and turns errors into a message and an exit code."""

import gc
import io
import os
import signal
import sys
import warnings
from typing import Any, Literal, NoReturn

from cyclopts import App, CycloptsError, Group, Parameter

from incumbent_cli import asking, running, serving, sharing
from incumbent_cli.terminal import say
from incumbent_proto.errors import Error


def _version() -> str:
    from importlib.metadata import version

    return version("incumbent")


def build() -> App:
    app = App(
        name="incumbent",
        help="Is my solver better, and how sure can I be?",
        version=_version,
        default_parameter=Parameter(negative=(), show_default=False),
        help_format="plaintext",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    commands: dict[str, list[Any]] = {
        "Run": [running.demo, running.init, running.run, running.replay, running.plugins, running.schema],
        "Look": [
            asking.status,
            asking.runs,
            asking.events,
            asking.stream,
            asking.sample,
            sharing.sql,
            serving.dashboard,
        ],
        "Ask": [asking.summary, asking.compare, asking.rank, asking.curves, asking.plan, asking.audit],
        "Share": [sharing.report, sharing.import_, sharing.export],
        "Serve": [serving.serve, serving.token, serving.health, serving.deliver, sharing.delete],
    }
    for place, (title, functions) in enumerate(commands.items()):
        group = Group(title, sort_key=place)
        for order, function in enumerate(functions):
            if isinstance(function, App):
                function.group = (group,)
                function.sort_key = order
                app.command(function)
            else:
                app.command(function, group=group, sort_key=order)

    @app.command(group="Commands")
    def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
        """Print the script that completes commands and options in a shell."""
        print(app.generate_completion(shell=shell))

    return app


def main() -> NoReturn:
    gc.freeze()  # What has been imported stays, so no collection need go through it, not even those at exit.
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}", aside=True)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    _interrupt_on_signals()
    try:
        code = build()(print_error=False, exit_on_error=False) or 0
        sys.stdout.flush()
    except CycloptsError as error:
        code = _fail(str(error), 2)
    except Error as error:
        code = _fail(str(error), error.exit_code)
    except BrokenPipeError:
        # The reader has had enough. Python flushes the output once more at exit, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    except OSError as error:
        code = _fail(_describe_os_error(error), 1)
    except UnicodeEncodeError as error:
        code = _fail(f"{error.object:.200} is not UTF-8 text", 2)
    except MemoryError:
        code = _fail("there is not enough memory for this", 1)
    except KeyboardInterrupt:
        resumes = sys.argv[1:2] in (["run"], ["demo"])
        advice = ". Finished runs are kept, and the same command goes on from here." if resumes else ""
        code = _fail(f"interrupted{advice}", 130)
    sys.exit(code)


def _interrupt_on_signals() -> None:
    """SIGTERM and SIGHUP end a command as Ctrl-C does, so that it cleans up. Under nohup, SIGHUP stays ignored."""
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def _describe_os_error(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: {error.strerror}"
    return error.strerror or str(error)


def _fail(text: str, code: int) -> int:
    say(f"error: {text}", aside=True)
    return code
