"""One module a format. `reading.FORMATS` lists them."""
