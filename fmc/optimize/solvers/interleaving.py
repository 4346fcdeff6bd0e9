"""Equal sharing of the evaluations between two solvers."""

from fmc.optimize.solvers.context import Evaluations, Solver, SolverContext


def interleave_solvers(
    context: SolverContext, first: Solver[None], second: Solver[None], second_lead: int
) -> Solver[None]:
    """Give each batch to the solver that has had fewer evaluations. Neither solver may end.

    Args:
        context: The shared state of the minimization.
        first: The solver that receives the first batch.
        second: The other solver.
        second_lead: The evaluations by which `second` stays ahead after that batch.
    """
    solvers = (first, second)
    costs = [0, 0]
    pending_evaluations: list[Evaluations | None] = [None, None]
    index = 0
    while True:
        evaluations = pending_evaluations[index]
        solver = solvers[index]
        proposal = next(solver) if evaluations is None else solver.send(evaluations)
        previous_count = context.evaluation_count
        pending_evaluations[index] = yield proposal
        # A solver that leaves part of a batch to secondary solvers is charged for all of it.
        costs[index] += max(context.evaluation_count - previous_count, len(proposal.points))
        index = 0 if costs[0] + second_lead <= costs[1] else 1
