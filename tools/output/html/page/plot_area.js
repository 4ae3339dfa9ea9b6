// The rectangle of a chart between its axes: where a time or an amount lies in it, and how to draw there. Lengths are CSS pixels.
/* exported PlotArea */

class PlotArea {
  static left = 66;
  static right = 14;
  static bottom = 26;
  static height = 250;

  /** @param {ChartContent} content @param {number} outerWidth */
  constructor({ from, to, highest, headroom }, outerWidth) {
    this.from = from;
    this.to = to;
    this.ceiling = Math.max(highest, 1024) * 1.08;
    this.top = headroom + 8;
    this.width = Math.max(outerWidth - PlotArea.left - PlotArea.right, 10);
    this.floor = this.top + PlotArea.height;
  }

  /** @param {number} time @returns {number} */
  x(time) {
    return PlotArea.left + (time - this.from) / (this.to - this.from) * this.width;
  }

  /** @param {number} bytes @returns {number} */
  y(bytes) {
    return this.floor - bytes / this.ceiling * PlotArea.height;
  }

  /** @param {number} x @returns {number} */
  timeAt(x) {
    return Math.round(this.from + clamp((x - PlotArea.left) / this.width, 0, 1) * (this.to - this.from));
  }

  /** @param {number} y @returns {number} */
  bytesAt(y) {
    return (this.floor - y) / PlotArea.height * this.ceiling;
  }

  /** @param {number} time @returns {boolean} */
  shows(time) {
    return this.from <= time && time <= this.to;
  }

  /** @returns {[number, number][]} the first and last time of each column of pixels */
  columns() {
    return Array.from({ length: this.width }, (_, i) => [this.timeAt(PlotArea.left + i), this.timeAt(PlotArea.left + i + 1)]);
  }

  /** @param {Canvas} canvas @param {number[]} tops for each column @param {string} style */
  fillUnder(canvas, tops, style) {
    canvas.beginPath();
    canvas.moveTo(PlotArea.left, this.floor);
    tops.forEach((bytes, i) => {
      canvas.lineTo(PlotArea.left + i, this.y(bytes));
      canvas.lineTo(PlotArea.left + i + 1, this.y(bytes));
    });
    canvas.lineTo(PlotArea.left + tops.length, this.floor);
    canvas.fillStyle = style;
    canvas.fill();
  }

  /** Each column is drawn from its lowest level to its highest, so that no spike is too short to be seen.
   * @param {Canvas} canvas @param {Extent[]} extents @param {string} style */
  drawLine(canvas, extents, style) {
    canvas.fillStyle = style;
    extents.forEach(({ low, high }, i) => canvas.fillRect(PlotArea.left + i, this.y(high) - 0.75, 1, this.y(low) - this.y(high) + 1.5));
  }

  /** @param {Canvas} canvas @param {number} time @param {string} style @param {number[]} [dash] */
  drawRule(canvas, time, style, dash = []) {
    canvas.strokeStyle = style;
    canvas.setLineDash(dash);
    canvas.stroke(new Path2D(`M${Math.floor(Math.min(this.x(time), PlotArea.left + this.width - 1)) + 0.5} ${this.top}V${this.floor}`));
  }
}
