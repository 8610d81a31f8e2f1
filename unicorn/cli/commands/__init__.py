"""The commands, each registered by one line in `unicorn.cli.app`."""
