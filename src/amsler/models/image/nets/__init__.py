"""All that needs torch. Import it where it is used, so that a table study never loads it."""

import os

from amsler.errors import require_extra

require_extra("images", "timm", "A model of scans")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
