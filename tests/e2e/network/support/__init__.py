"""Servers, clients and messages for the network tests."""
