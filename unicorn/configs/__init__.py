"""Two versions of a configuration file: their differences, their mixtures, and the patch from one to a mixture."""
