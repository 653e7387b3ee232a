"""The eleven tasks. Each is defined once, in `table`."""

from lookdown.datasets.tasks.table import BOX_KINDS, SHORT_KINDS, TASKS, ReplyKind, Task

__all__ = ["BOX_KINDS", "SHORT_KINDS", "TASKS", "ReplyKind", "Task"]
