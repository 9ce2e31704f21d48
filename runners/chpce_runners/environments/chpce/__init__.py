"""cHPCe: the bundled container engine, which needs no root, daemon or setuid."""
