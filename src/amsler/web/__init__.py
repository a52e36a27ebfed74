"""`amsler serve`: a local page and a JSON API for single cases."""

from amsler.errors import require_extra

for _module in ("fastapi", "uvicorn", "python_multipart"):
    require_extra("serve", _module, "amsler serve")
