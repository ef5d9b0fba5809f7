"""From the values of Slinky's chart to the resources that the chart makes of them."""
