"""The ecotone command."""
