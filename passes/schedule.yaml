doc: Orders the steps for the lowest peak.
engine: schedule
