"""Python runs this as it starts, so every process of a test reports to the guard, however it was started."""

import watch

watch.watch_this_process()
