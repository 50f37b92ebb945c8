"""The `dualvae` command."""
