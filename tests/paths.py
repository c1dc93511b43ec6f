from pathlib import Path

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
CASES = sorted((FIXTURES / "cases").iterdir())
RECORDINGS = ROOT.parent / "shared" / "recordings"
