"""Does one type of cell gather around another?"""
