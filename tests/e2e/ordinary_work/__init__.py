"""What a policy allows works as it does outside."""
