"""The built-in plugins. They register through entry points, like anyone else's."""
