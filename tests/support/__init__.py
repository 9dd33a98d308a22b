"""What the tests share: daemons, a shell, and ways to look at a mount."""

import pytest

pytest.register_assert_rewrite("support.daemon", "support.library", "support.mount",
                               "support.shell")
