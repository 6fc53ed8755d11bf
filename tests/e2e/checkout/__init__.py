"""std/checkout: git inside and on the host, in one repository."""
