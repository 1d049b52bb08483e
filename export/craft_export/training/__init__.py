"""From labelled images to trained weights: lessons -> crops -> targets -> loss -> loop."""
