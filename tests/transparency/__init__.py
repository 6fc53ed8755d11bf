"""What a policy allows works as it does outside: other projects' tests, run on both sides."""
