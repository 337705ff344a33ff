"""What a learner needs in order to fit on rows that are spread over several processes."""
