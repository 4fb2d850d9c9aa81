def format_region(name):
    return name.upper()
