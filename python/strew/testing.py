"""A seeded conformance suite for other people's scatter kernels."""

from strew.porting._conformance.case import Case
from strew.porting._conformance.check import cases, check_kernel
from strew.porting._conformance.folder import judge_cases, write_cases
from strew.porting._conformance.report import Finding, Report

__all__ = ["Case", "Finding", "Report", "cases", "check_kernel", "judge_cases", "write_cases"]
