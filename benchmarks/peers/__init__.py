"""What a competent user would write without Railcast. Some need the `peers` extra."""
