"""The state spaces, and where each lies among generic addresses."""

SPACES = ("global", "shared", "local", "const", "param")
SPACE_NAMES = {name: name.partition("::")[0] for name in (*SPACES, "shared::cta", "param::entry", "param::func")}
WINDOW_SHIFT = 48
WINDOWS = {space: number << WINDOW_SHIFT for number, space in enumerate(SPACES)}
