"""Running a trial or a reflex from a report, which is data: commands come only from the local campaign.

vetting     refuses the faults and reflexes that carry text which the campaign lacks
running     replays a trial, and takes a reflex into the evidence
"""
