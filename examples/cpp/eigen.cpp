// Eigen's matrices, maps and blocks as strew's tensors, in either order and without a copy.
//
//     cmake -B build && cmake --build build && build/eigen

#include <Eigen/Core>
#include <cstdio>
#include <exception>
#include <strew/strew.hpp>

int main() try {
  // Three forces in the plane, a row each, and the node on which each acts.
  const double values[] = {1, 2, 10, 20, 100, 200};
  const Eigen::Map<const Eigen::Matrix<double, 3, 2, Eigen::RowMajor>> forces(values);
  const Eigen::Vector3i nodes(1, 0, 1);

  // Column-major, as is Eigen's default. The results go to a block and to a column.
  Eigen::MatrixXd totals(2, 3);
  strew::segment_reduce(totals.leftCols(2), forces, nodes, strew::Op::add);
  strew::segment_reduce(totals.col(2), forces.col(1), nodes, strew::Op::max);

  Eigen::Matrix3d at_each_force;
  strew::gather(at_each_force, totals, nodes);
  for (int i = 0; i < 3; ++i) {
    std::printf("%g %g %g\n", at_each_force(i, 0), at_each_force(i, 1), at_each_force(i, 2));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
