"""From labelled images to trained weights: labels -> crops -> targets -> loss -> loop."""
