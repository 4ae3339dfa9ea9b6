// The in-use layer over time, stacked by what the memory is for. It follows the zoom of the timeline above it.
/* exported RoleChart */

class RoleChart {
  /** @param {number[][]} samples @param {Plot} leader */
  constructor(samples, leader) {
    const roles = job.roleNames.map((_, role) => role).filter((role) => samples.some((sample) => sample[role + 1] !== 0));
    // Each role's series is its sum with those below it. The highest is drawn first, and the others cover it.
    const topDown = roles.toReversed();
    const sums = topDown.map((top) => samples.map((sample) => roles.filter((role) => role <= top).reduce((sum, role) => sum + sample[role + 1], 0)));
    let last = 0;
    const times = samples.map(([time]) => (last = Math.max(time, last + 1)) / 1e9);
    const highest = sums.length > 0 ? sums[0].reduce((most, bytes) => Math.max(most, bytes)) : 0;

    byId("roles").replaceChildren();
    this.plot = new uPlot({
      width: leader.width,
      height: 200,
      padding: [10, 14, 0, 0],
      scales: { x: { time: false, min: leader.scales.x.min, max: leader.scales.x.max }, y: { range: [0, Math.max(1024, highest) * 1.08] } },
      axes: Timeline.axes(),
      cursor: { ...Timeline.cursor(), drag: { x: false }, bind: { dblclick: () => null } },
      series: [Timeline.timeSeries(), ...topDown.map((role) => RoleChart.seriesOf(role, samples))],
    }, [times, ...sums], byId("roles"));
    (leader.hooks.setScale ??= []).push(() => {
      const { min, max } = leader.scales.x;
      if (min !== undefined && max !== undefined) this.plot.setScale("x", { min, max });
    });
  }

  /** @param {number} role @param {number[][]} samples @returns {import("uplot").Series} */
  static seriesOf(role, samples) {
    const fill = colour(job.roleNames[role].replaceAll(" ", "-"));
    return {
      label: job.roleNames[role], fill, stroke: fill, width: 1, points: { show: false },
      paths: uPlot.paths.stepped?.({ align: 1 }),
      value: (_, sum, __, index) => (sum === null || index === null ? "" : bytesText(samples[index][role + 1])),
    };
  }
}
