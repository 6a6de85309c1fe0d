"""Progress reporting: a bar in a terminal or notebook, and plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from html import escape

from wenlei.utils.i18n import _, join_messages
from wenlei.utils.terminal import sanitise_lines

DrawFunction = Callable[[float, str], None]  # takes the completed fraction and a status line
REDRAW_SECONDS = 0.25
LOG_SECONDS = 10


@dataclass(frozen=True)
class ProgressEvent:
    """The argument of `on_progress`: `done` of `total` units of `stage` are complete."""

    stage: str
    done: int
    total: int | None


class Cancelled(Exception):
    """Raise this in `on_progress` to stop training. It propagates to the caller."""


@dataclass(frozen=True)
class Progress:
    visible: bool = True
    # Called when a stage starts or advances.
    callback: Callable[[ProgressEvent], None] | None = field(default=None, kw_only=True)
    # Returns a status to show beside the speed.
    describe: Callable[[], str] | None = field(default=None, kw_only=True)

    def log(self, message: str) -> None:
        if self.visible:
            print(sanitise_lines(str(message)), file=sys.stderr, flush=True)

    @contextmanager
    def track_stage(self, name: str, total: int | None, unit: str = "") -> Iterator[Callable[[int], None]]:
        """Yield a function that advances the stage by an amount of `unit` (default: documents)."""
        start_time = draw_time = time.monotonic()
        done = 0
        with _open_display() if self.visible else nullcontext() as draw:

            def advance(amount: int) -> None:
                nonlocal done, draw_time
                done += amount
                now = time.monotonic()
                if draw and done and now - draw_time > REDRAW_SECONDS:
                    draw_time, rate = now, done / (now - start_time)
                    values = {"name": name, "speed": _format_speed(rate, unit)}
                    if self.describe:
                        values["speed"] = join_messages([values["speed"], self.describe()], ", ", "，")
                    if total:
                        seconds = max(total - done, 0) / rate
                        draw(
                            done / total,
                            _("{name}: {speed}, {seconds:,.0f} s left", seconds=seconds, **values),
                        )
                    else:
                        draw(0, _("{name}: {speed}, {done:,} so far", done=done, **values))
                if self.callback:
                    self.callback(ProgressEvent(name, done, total))

            advance(0)
            yield advance
        seconds = time.monotonic() - start_time
        speed = _format_speed(done / max(seconds, 1e-6), unit)
        self.log(_("{name}: {seconds:.1f} s, {speed}", name=name, seconds=seconds, speed=speed))


def _format_speed(speed: float, unit: str) -> str:
    rate = f"{speed:,.0f}" if speed >= 10 else f"{speed:.2g}"
    return _("{rate} {unit}/s", rate=rate, unit=unit) if unit else _("{rate} documents/s", rate=rate)


@contextmanager
def _open_display() -> Iterator[DrawFunction]:
    if "ipykernel" in sys.modules:
        from IPython.display import HTML, display

        cell = display(HTML(""), display_id=True)
        yield lambda fraction, line: cell.update(
            HTML(f'<progress value="{fraction:.3f}"></progress> {escape(line)}')
        )
        cell.update(HTML(""))
    elif sys.stderr.isatty():
        from rich import console, progress

        columns = progress.BarColumn(24), progress.TextColumn("{task.description}", markup=False)
        terminal = console.Console(stderr=True)
        with progress.Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=1)
            yield lambda fraction, line: bar.update(task, completed=fraction, description=line)
    else:
        log_time = time.monotonic()

        def log(fraction: float, line: str) -> None:
            nonlocal log_time
            if time.monotonic() - log_time > LOG_SECONDS:
                log_time = time.monotonic()
                print(line, file=sys.stderr, flush=True)

        yield log
