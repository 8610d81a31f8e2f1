"""`why failures`: the conditions under which runs crash, time out or are invalid."""
