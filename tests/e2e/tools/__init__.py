"""What the commands of `ambit` say about a policy or a host holds on the real kernel."""
