"""What a report opens with: the answer in sentences, the verdict map, and the claims."""

from chpce_lab.report.answer.claim_list import ClaimList
from chpce_lab.report.answer.row_table import verdict_table
from chpce_lab.report.answer.sentences import Answer
from chpce_lab.report.answer.verdict_map import VerdictMap

__all__ = ["Answer", "ClaimList", "VerdictMap", "verdict_table"]
