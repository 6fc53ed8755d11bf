"""`ambit pull` and `ambit images`: fetching, unpacking and the store."""
