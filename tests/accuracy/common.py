"""What the jobs share. Each is run as `python JOB SIZE [CHANGE]`, where CHANGE names a piece of advice to follow."""

import json
import os
import sys
import time

size = int(sys.argv[1])
change = sys.argv[2] if len(sys.argv) > 2 else None
# measure.py sets this to the most bytes that the job's cache may hold.
limit = int(os.environ.get("JOB_LIMIT", "0"))


def note(model, optimizer=None, bucket_bytes=0):
    """Writes down where PyTorch keeps its own tensors, and when. These are the truth for the roles."""
    if "JOB_NOTES" not in os.environ:
        return
    states = optimizer.state.values() if optimizer else ()
    roles = {
        "weights": [*model.parameters(), *model.buffers()],
        "gradients": [weight.grad for weight in model.parameters()],
        "optimizer": [value for state in states for value in state.values()],
    }
    tensors = {role: {each.untyped_storage().data_ptr(): each.untyped_storage().nbytes()
                      for each in group if getattr(each, "is_cuda", False)} for role, group in roles.items()}
    # The pauses keep the instant clear of the allocations and frees around it.
    time.sleep(0.002)
    with open(os.environ["JOB_NOTES"], "a") as notes:
        print(json.dumps({"time": time.time_ns(), "tensors": tensors, "bucket_bytes": bucket_bytes}), file=notes)
    time.sleep(0.002)


def noted(model, optimizer, bucket_bytes=0):
    """Returns the optimizer, which now takes a note after each of its steps."""
    optimizer.register_step_post_hook(lambda *_: note(model, optimizer, bucket_bytes))
    return optimizer
