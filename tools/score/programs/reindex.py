"""A batch job that never sleeps."""

while True:
    pass
