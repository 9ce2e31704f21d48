"""The node side of chpce-lab. It uses the standard library only and knows no benchmark."""
