"""Times the real window: launch, first depth, arrows, refocusing, exports and the GUI thread's longest stall.

    python benchmarks/window.py [PHOTO] [--megapixels 0.3 12 120] [--model auto]

The photo, by default the sample, is resized to each size. The app runs in its own process with empty settings.
With no display, run it under `xvfb-run -s "-screen 0 1920x1080x24"`. Models and numba's kernels should be cached, so
run it twice after installing.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ARROWS = 20


def measure(launched: float, photo: Path, model: str) -> None:
    from PySide6.QtCore import QEventLoop, QPointF, QSettings, Qt, QTimer
    from PySide6.QtTest import QTest

    from depthclick.gui.app import start

    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(photo.parent))
    for key, value in (("model", model), ("view", "depth")):
        QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "depthclick", "depthclick").setValue(
            key, value
        )
    os.environ["XDG_DATA_HOME"] = str(photo.parent)
    _, window = start(photo)

    from depthclick.app.items import Hit
    from depthclick.core.edits import Arrow
    from depthclick.gui.dialogs.export_dialog import ExportDialog

    app, display = window.app, window.app.display
    session, handle, left = window.session, window.windowHandle(), Qt.MouseButton.LeftButton
    session.worker.failed.connect(lambda message: (print(message, file=sys.stderr), os._exit(1)))
    loop, clock, stalls, beat = QEventLoop(), time.perf_counter, {}, {"at": time.perf_counter(), "phase": "opening"}
    painted = [None]  # the work last seen on the screen

    def tick() -> None:
        stalls[beat["phase"]] = max(stalls.get(beat["phase"], 0), clock() - beat["at"])
        beat["at"] = clock()
        loop.quit()

    def on_paint() -> None:
        painted[0] = display.frame and display.frame.document
        loop.quit()

    def until(done) -> None:
        while not done():
            loop.exec()  # unlike QTest.qWait, this lets the worker have the interpreter

    def pause(seconds: float) -> None:
        end = clock() + seconds
        until(lambda: clock() >= end)

    def shown() -> bool:
        return session.ready and painted[0] is session.document

    def row(name: str, value: str, target: str = "") -> None:
        print(json.dumps([name, target, value]), flush=True)

    def spot(share):
        pane = window.canvas.overlay.marked
        return pane.mapTo(window, QPointF(*pane.view.to_screen(share * session.photo.size)).toPoint())

    def draw(near, far, rest: float) -> float:
        """A drag of a fifth of a second. The hand rests for `rest` seconds before letting go."""
        QTest.mouseMove(handle, spot(near))
        QTest.mousePress(handle, left, pos=spot(near))
        for step in range(1, 13):
            pause(1 / 60)
            QTest.mouseMove(handle, spot(near + (far - near) * step / 12))
        pause(rest)
        count, released = len(session.items), clock()
        QTest.mouseRelease(handle, left, pos=spot(far))
        assert len(session.items) == count + 1
        until(shown)
        return 1000 * (clock() - released)

    window.canvas.output.painted.connect(on_paint)
    heart = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    heart.timeout.connect(tick)
    heart.start()
    until(handle.isExposed)
    row("Launch to window", f"{time.time() - launched:.2f} s", "1 s")
    stalls.clear()
    until(shown)
    row(f"Launch to first depth ({session.document.base.model})", f"{time.time() - launched:.2f} s", "3 s")

    import numpy as np

    # Tails along the top and heads along the bottom, so that no press takes hold of an earlier arrow.
    across, jitter = np.linspace(0.03, 0.97, ARROWS + 1), np.random.default_rng(0).uniform(0, 0.4, (ARROWS + 1, 2))
    pairs = [
        (np.array([x, 0.05 + up]), np.array([x, 0.95 - down])) for x, (up, down) in zip(across, jitter, strict=True)
    ]

    def latencies(name: str, times: list[float], target: str = "") -> None:
        row(name, f"{np.median(times):.0f}, {np.percentile(times, 95):.0f} ms", target)

    def drag_a_gap(target: str = "") -> None:
        session.select(Hit(0))
        until(lambda: session.worker.idle)
        slider, frames, began = window.side.inspector.ratio.slider, [], clock()
        counting = display.framed.connect(lambda: frames.append(clock()))
        hand = QTimer(interval=8, timerType=Qt.TimerType.PreciseTimer)  # a mouse reports 125 times a second
        hand.timeout.connect(lambda: slider.setValue(20 + round((clock() - began) * 125) % 60))
        hand.start()
        pause(2)
        hand.stop()
        display.framed.disconnect(counting)
        row(f"Dragging an amount, edits: {len(session.items)}", f"{len(frames) / 2:.0f} frames/s", target)
        session.change_item(amount=1.0)
        until(shown)

    beat["phase"] = "editing"
    row("A first arrow, which waits for the encoder", f"{draw(*pairs[0], 0):.0f} ms")
    drag_a_gap()
    times = [draw(*pair, 0.1 * (number % 2)) for number, pair in enumerate(pairs[1:])]
    latencies("Release to repaint, median and 95th percentile, up to 20 edits", times, "50, 100 ms")
    latencies("The half that rested 0.1 s before release", times[1::2])
    latencies("The half released at full speed", times[::2])
    session.delete()
    drag_a_gap("60")

    beat["phase"] = "editing with 200 edits"
    # The others keep to the same columns, which leaves the lanes between free for drawing.
    rng, size = np.random.default_rng(1), session.photo.size
    more = [
        Arrow(*((x * size[0], y * size[1]) for y in rng.uniform(0, 0.99, 2)), gap=0.1) for x in across[:-1].repeat(9)
    ]
    session.change(session.document.adding(*more))
    until(shown)
    drag_a_gap("30")
    lanes = [np.add(pair, [(across[1] - across[0]) / 2, 0]) for pair in pairs[:10]]
    latencies("Release to repaint, 200 edits", [draw(*pair, 0.1 * (n % 2)) for n, pair in enumerate(lanes)])
    session.select(None)
    session.change(replace(session.document, steps=()))

    def timed(act) -> float:
        """From an action, once all is quiet, until its picture is on the screen."""
        until(lambda: app.idle and not display.pause.isActive())
        painted[0], began = None, clock()
        act()
        until(lambda: shown() and display.frame.look == display.look)
        return 1000 * (clock() - began)

    beat["phase"] = "refocusing"
    row("Refocus view, with the subject found", f"{timed(window.commands['view:refocus'].trigger):.0f} ms")
    began = clock()
    until(lambda: display.frame.painting.matting is None)
    row("Then its soft outlines", f"{clock() - began:.2f} s", "3 s")
    latencies(
        "Changing the blur", [timed(lambda n=n: app.lens.set(blur=size[0] * n / 400)) for n in range(2, 9)], "50 ms"
    )
    clicks = [lambda at=at: QTest.mouseClick(handle, left, pos=spot(at)) for at in rng.uniform(0.2, 0.8, (5, 2))]
    latencies("A click to focus", [timed(click) for click in clicks], "50 ms")

    def aimed_click(at) -> float:
        QTest.mouseMove(handle, spot(at))
        pause(0.3)
        painted[0], began = None, clock()
        QTest.mouseClick(handle, left, pos=spot(at))
        until(shown)
        return 1000 * (clock() - began)

    latencies("The same after the pointer rested 0.3 s", [*map(aimed_click, rng.uniform(0.2, 0.8, (5, 2)))], "50 ms")
    latencies("Release to repaint, in the Refocus view", [draw(*pair, 0.1) for pair in pairs[2:12:2]], "50 ms")

    beat["phase"] = "exporting"
    app.desktop.choose_output = lambda _title, name: photo.with_name(name)
    for view in ("refocus", "depth"):
        timed(window.commands[f"view:{view}"].trigger)
        window.commands["export"].trigger()
        until(lambda: session.worker.idle)
        began = clock()
        window.findChildren(ExportDialog)[-1].accept()
        until(lambda: session.worker.idle)
        row(f"Export from the {view} view", f"{clock() - began:.2f} s")
    for phase, stall in stalls.items():
        row(f"Longest stall of the GUI thread: {phase}", f"{1000 * stall:.0f} ms", "50 ms")
    app.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photo", nargs="?", type=Path, default=ROOT / "assets" / "sample.jpg")
    parser.add_argument("--megapixels", type=float, nargs="+", default=[0.3, 12, 120])
    parser.add_argument("--model", default="auto")
    parser.add_argument("--launched", type=float, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.launched:
        sys.path.insert(0, str(ROOT))
        measure(args.launched, args.photo, args.model)
        return
    from PIL import Image

    columns = []
    for megapixels in args.megapixels:
        with tempfile.TemporaryDirectory() as folder, Image.open(args.photo) as image:
            scale, photo = (megapixels * 1e6 / image.width / image.height) ** 0.5, Path(folder, "photo.jpg")
            image.convert("RGB").resize([round(side * scale) for side in image.size]).save(photo, quality=92)
            command = [sys.executable, __file__, str(photo), "--model", args.model, "--launched", str(time.time())]
            lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
            columns.append([json.loads(line) for line in lines])
    print("| The window | Aim | " + " | ".join(f"{size:g} MP" for size in args.megapixels) + " |")
    print("|---|" + "---:|" * (len(columns) + 1))
    for rows in zip(*columns, strict=True):
        print("| " + " | ".join([*rows[0][:2], *(row[2] for row in rows)]) + " |")


if __name__ == "__main__":
    main()
