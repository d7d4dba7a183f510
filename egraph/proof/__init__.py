"""Why two expressions are equal: chains of single steps, their checker, and blame for an unsound rule."""
