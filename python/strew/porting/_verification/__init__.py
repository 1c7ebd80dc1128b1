"""`verify`: whether another kernel's output is right, and which known fault would explain it.

`verify` stops the call and builds a `model` of it. `routing` groups the updates by destination,
`sweep` goes through the output, and `tolerance` grades each element. If any differs, `diagnosis`
repeats the sweep under each variant of the call that `faults` lists.
"""
