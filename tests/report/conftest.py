from tests.report.project import project

__all__ = ["project"]
