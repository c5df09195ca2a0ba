"""Every command once, with its icon, tooltip and shortcut, and the menus that offer them."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QActionGroup, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QMenu

from depthclick.app.look import VIEWS
from depthclick.app.opening import SAMPLE
from depthclick.app.saving import recent
from depthclick.gui import pasting, theme
from depthclick.gui.dialogs.export_dialog import ExportDialog
from depthclick.gui.dialogs.shortcuts import show_shortcuts
from depthclick.gui.dialogs.stereo_dialog import StereoDialog
from depthclick.nets.catalogue import DEPTH_ANYTHING

if TYPE_CHECKING:
    from depthclick.gui.window import Window

MODELS = {
    "auto": "Automatic: the best at hand",
    DEPTH_ANYTHING: "Depth Anything V2 Small",
    "bundled": "Bundled",
    "bundled-large": "Bundled, large (slow; downloads 1.2 GB)",
    "fcrn": "FCRN (for rooms)",
}
DEVICES = {"auto": "Automatic", "cpu": "CPU", "cuda": "NVIDIA GPU (CUDA)", "mps": "Apple GPU (MPS)"}
# The switches of `Look`: words, keys, tooltip and icon.
SWITCHES = {
    "before": ("&Before", "Shift+B \\", "The original photo or the base depth. Hold B for a glance", "before"),
    "split": ("Before and after, sp&lit", "Y", "Drag the line to compare", "split"),
    "sharp": ("What is &sharp", "O", "", ""),
    "masks": ("±1 &masks", "M", "Where each order is measured: +1 (near) orange, −1 (far) blue", "masks"),
    "grey": ("Depth in &grey", "Shift+G", "", ""),
}


def _plain(text: str) -> str:
    return text.replace("&", "&&")


class Commands(dict[str, QAction]):
    """The actions by name."""

    def __init__(self, window: "Window") -> None:
        super().__init__()
        self.window, self.app, self.session, self.desktop = window, window.app, window.session, window.app.desktop
        self._always: set[str] = set()  # those that need no open photo
        self._icons: dict[str, str] = {}
        self._groups: dict[str, QActionGroup] = {}
        for title, fill in (
            ("&File", self._file_menu),
            ("&Edit", self._edit_menu),
            ("&Tools", self._tools_menu),
            ("&Lens", self._lens_menu),
            ("&View", self._view_menu),
            ("&Model", self._model_menu),
            ("&Help", self._help_menu),
        ):
            menu = window.menuBar().addMenu(title)
            menu.setToolTipsVisible(title == "&Model")
            fill(menu)
        self._set_theme(self.desktop.recall("theme", "system"))
        app, session = self.app, self.session
        for signal in (session.opened, session.selected, app.display.looked, app.tools.changed, app.bases.changed):
            signal.connect(self.refresh)
        for signal in (app.shoot.listed, app.shoot.stepped, app.lens.presets_changed):
            signal.connect(self.refresh)
        session.changed.connect(self._refresh_between_gestures)

    def _add(
        self,
        menu: QMenu,
        name: str,
        text: str,
        run: Callable[..., object],
        keys: str = "",
        tip: str = "",
        *,
        icon: str = "",
        toggles: bool = False,
        always: bool = False,
    ) -> None:
        """A name such as "view:depth" is one of a group. A command that `toggles` is given its new state."""
        action = self[name] = menu.addAction(text)
        action.setShortcuts([QKeySequence(key) for key in keys.split()])
        shown = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(action.iconText().rstrip("…") + (f" ({shown})" if keys else "") + (f"\n{tip}" if tip else ""))
        action.setCheckable(toggles or ":" in name)
        action.triggered.connect(lambda: run(action.isChecked()) if toggles else run())
        action.triggered.connect(self.refresh)  # a tick shows what is so, not what was asked for
        if ":" in name:
            group = self._groups.setdefault(name.partition(":")[0], QActionGroup(self.window))
            group.addAction(action)
        if icon:
            self._icons[name] = icon
        if always:
            self._always.add(name)

    def _file_menu(self, menu: QMenu) -> None:
        add, app, window = partial(self._add, menu), self.app, self.window
        add("open", "&Open…", app.opening.choose, "Ctrl+O", "A photo or a project", icon="open", always=True)
        add(
            "folder", "Open a &folder…", partial(app.opening.choose, "folder"), "Ctrl+Alt+O", icon="folder", always=True
        )
        self.recent = menu.addMenu("Open &recent")
        self.recent.aboutToShow.connect(self._list_recent)
        add("stereo", "Open a stereo &pair…", lambda: StereoDialog(window, app).open(), "Ctrl+Shift+O", always=True)
        add("sample", "Open the sa&mple", partial(app.opening.open, SAMPLE), always=True)
        menu.addSeparator()
        add("next_photo", "&Next photo", partial(app.shoot.step, 1), "Ctrl+Right PgDown")
        add("previous_photo", "Pre&vious photo", partial(app.shoot.step, -1), "Ctrl+Left PgUp")
        add("all_photos", "&Choose all photos", window.filmstrip.selectAll, "Ctrl+A")
        menu.addSeparator()
        add("import", "&Import a depth map…", app.bases.choose_depth, "Ctrl+I")
        add("edits", "Import e&dits…", app.opening.choose_edits)
        menu.addSeparator()
        add("save", "&Save project", app.saving.save, "Ctrl+S", icon="save")
        add("save_as", "Save project &as…", partial(app.saving.save, ask=True), "Ctrl+Shift+S")
        tip = "The refocused photo, depth, mattes or 3D. In a folder, of every chosen photo"
        add("export", "&Export…", lambda: ExportDialog(window, app, window.filmstrip.chosen).open(), "Ctrl+E", tip)
        menu.addSeparator()
        add("quit", "&Quit", window.close, "Ctrl+Q", always=True)

    def _edit_menu(self, menu: QMenu) -> None:
        add, session, tools = partial(self._add, menu), self.session, self.app.tools
        add("undo", "&Undo", partial(session.travel, back=True), "Ctrl+Z", icon="undo")
        add("redo", "&Redo", partial(session.travel, back=False), "Ctrl+Shift+Z Ctrl+Y", icon="redo")
        add("paste", "&Paste a photo", self._paste, "Ctrl+V", always=True)
        menu.addSeparator()
        add("delete", "&Delete the edit", session.delete, "Del Backspace", icon="delete")
        add("next", "Select the &next edit", session.select_next, "N")
        add("cancel", "Dese&lect", self.window.escape, "Esc", always=True)
        add("switch", "&Switch which end moves", tools.adjusting.switch_end, "X")
        add("cycle", "&Cycle part, object and group", tools.cycle, "G")
        add("wider", "&More apart, or larger", partial(tools.step, 1), "] .")
        add("narrower", "Less ap&art, or smaller", partial(tools.step, -1), "[ ,")

    def _tools_menu(self, menu: QMenu) -> None:
        for name, tool in self.app.tools.tools.items():
            self._add(
                menu, f"tool:{name}", tool.label, partial(self.app.tools.choose, name), tool.key, tool.hint, icon=name
            )
        menu.addSeparator()
        remember = partial(self.desktop.remember, "all_tools")
        self._add(menu, "more", "Show all tools", remember, "Shift+A", icon="more", toggles=True)

    def _lens_menu(self, menu: QMenu) -> None:
        add, lens = partial(self._add, menu), self.app.lens
        add("autofocus", "Focus on the &subject", partial(lens.focus_on, None), "Shift+C")
        add("auto_blur", "&Automatic blur", partial(lens.set, blur=None))
        menu.addSeparator()
        add("copy_lens", "&Copy settings", lens.copy, "Ctrl+Shift+C")
        add("paste_lens", "&Paste settings", lambda: self._apply(lens.copied or {}), "Ctrl+Shift+V")
        self.presets = menu.addMenu("P&resets")
        self.presets.aboutToShow.connect(self._list_presets)

    def _view_menu(self, menu: QMenu) -> None:
        add, display, view = partial(self._add, menu), self.app.display, self.app.display.viewport

        def switch(name: str, on: bool) -> None:
            display.set_look(**{name: on})

        for key, (name, each) in enumerate(VIEWS.items(), 1):
            add(f"view:{name}", each.label, partial(display.set_look, view=name), str(key), each.tip, icon=name)
        menu.addSeparator()
        add("paired", "Photo besi&de it", display.set_paired, "V", "Drag the divider", icon="paired", toggles=True)
        for name, (text, keys, tip, icon) in SWITCHES.items():
            add(name, text, partial(switch, name), keys, tip, icon=icon, toggles=True)
        menu.addSeparator()
        add("zoom_in", "Zoom &in", partial(view.zoom, 1.5), "Ctrl++ Ctrl+= + =")
        add("zoom_out", "Zoom &out", partial(view.zoom, 1 / 1.5), "Ctrl+- -")
        add("fit", "&Fit", view.fit, "Ctrl+0 0", "Show the whole photo", icon="fit")
        tip = "The pixels that an export has, around the pointer"
        add("actual", "100%", lambda: view.actual_pixels(self.app.tools.pointer), "Z Ctrl+1", tip, icon="actual")
        menu.addSeparator()
        add("panel", "Side &panel", self.window.side.setVisible, "F9", toggles=True)
        self["panel"].setChecked(True)
        themes = menu.addMenu("&Theme")
        for name in theme.THEMES:
            self._add(themes, f"theme:{name}", name.capitalize(), partial(self._set_theme, name), always=True)

    def _model_menu(self, menu: QMenu) -> None:
        add, bases = partial(self._add, menu), self.app.bases
        for model, text in MODELS.items():
            add(f"model:{model}", text, partial(bases.estimate, model=model), always=True)
        add("model:other", "&Another model…", bases.choose_model, always=True)
        menu.addSeparator()
        add("quality", "High &quality", lambda on: bases.estimate(quality="high" if on else "standard"), toggles=True)
        devices = menu.addMenu("&Device")
        for device, text in DEVICES.items():
            self._add(devices, f"device:{device}", text, partial(bases.use_device, device), always=True)
        menu.addSeparator()
        tip = "FCRN + ADMM, as published. It knows only rooms, and takes only arrows"
        add(
            "paper",
            "The &research paper's method (coarser: for comparison)",
            bases.use_paper,
            "Ctrl+P",
            tip,
            toggles=True,
        )

    def _help_menu(self, menu: QMenu) -> None:
        self._add(menu, "keys", "&Shortcuts", lambda: show_shortcuts(self.window, self.values()), "F1", always=True)

    def _paste(self) -> None:
        pasting.take(self.app.opening, QGuiApplication.clipboard().mimeData())

    def _apply(self, preset: dict[str, object]) -> None:
        """To the chosen photos of a shoot, or to the one that is open."""
        if self.app.shoot.folder:
            self.app.shoot.paste(preset, self.window.filmstrip.chosen)
        else:
            self.app.lens.apply(preset)

    def _set_theme(self, name: str) -> None:
        self.desktop.remember("theme", name)
        theme.apply_theme(name)
        for command, icon in self._icons.items():
            self[command].setIcon(theme.icon(icon))

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in recent(self.desktop):
            self.recent.addAction(_plain(path.name), partial(self.app.opening.open, path))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _list_presets(self) -> None:
        lens, menu = self.app.lens, self.presets
        menu.clear()
        for name, preset in lens.presets.items():
            menu.addAction(_plain(name), partial(self._apply, preset))
        menu.addSeparator()
        menu.addAction("Save these settings…", lens.save_preset)
        if lens.presets:
            deleting = menu.addMenu("Delete")
            for name in lens.presets:
                deleting.addAction(_plain(name), partial(lens.delete_preset, name))

    def _refresh_between_gestures(self) -> None:
        if not self.session.in_gesture:
            self.refresh()

    def refresh(self) -> None:
        app, session = self.app, self.session
        look, ready, method = app.display.look, session.ready, app.bases.method
        enabled = dict.fromkeys(self._always, True)
        enabled |= dict.fromkeys(("next_photo", "previous_photo", "all_photos"), bool(app.shoot.folder))
        enabled |= {"quality": bool(method.model), "paste_lens": ready and app.lens.copied is not None}
        ticks = {f"theme:{self.desktop.recall('theme', '')}": True, f"device:{session.scenes.device}": True}
        ticks |= {f"tool:{app.tools.name}": True, f"view:{look.view}": True, "paired": app.display.paired}
        ticks |= {name: getattr(look, name) for name in SWITCHES}
        ticks |= {f"model:{model}": model == method.model for model in MODELS}
        ticks |= {"model:other": method.model not in ("", *MODELS), "more": self.desktop.recall("all_tools", False)}
        ticks |= {"paper": method.refiner == "paper", "quality": method.quality == "high"}
        if ready and session.history:
            enabled |= {"undo": bool(session.history.past), "redo": bool(session.history.future)}
            enabled["delete"] = session.item is not None
            enabled |= {f"tool:{name}": app.tools.allows(name) for name in app.tools.tools}
        self["view:confidence"].setVisible(ready and session.document.confidence is not None)
        self.presets.setEnabled(ready)
        for name, action in self.items():
            action.setEnabled(enabled.get(name, ready))
            action.setChecked(ticks.get(name, action.isChecked()))
