"""Does an agent fail at applying a rule, or at finding it among many?"""
