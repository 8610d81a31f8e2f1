"""What the kernel tells, without privileges, of a process tree and of the machine around it."""

from unicorn.measure.events.watch import Watch

__all__ = ["Watch"]
