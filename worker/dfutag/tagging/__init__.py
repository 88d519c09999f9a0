"""From units to acts: features, decision rules, the two learners and their bundles."""
