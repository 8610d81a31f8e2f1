"""The only code that starts processes.

`launch.start` starts every child of Unicorn. What is measured runs in a process group, which ends all that it leaves:
a `Supervisor` here, or a `ShellGroup` behind a prefix. A `Site` holds the groups and the scratch folder of one place.
"""
