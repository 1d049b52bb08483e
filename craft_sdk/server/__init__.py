"""The HTTP service. Every module but `limits` needs the `serve` extra, so this file imports none of them."""
