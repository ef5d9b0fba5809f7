"""Health checks, which drain a sick worker and resume it. docs/how-to/health.md describes them."""
